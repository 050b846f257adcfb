"""Results that are wrong: in their form, in how they relate to their arguments, or in the facts that they state."""
