"""Generate labelled agent traces in three domains, to check that a detector generalises.

All data is synthetic: no model or service is called, and every person, record and timing is made up.

    python -m benchmarks.other_domains --seed S --out DIR

writes DIR/airline (GenAI conventions), DIR/devops (OpenInference) and DIR/claims (OpenLLMetry), each with:

    baseline.jsonl    clean runs of unrelated tasks
    cases.jsonl       the runs to diagnose, each with one fault or none
    references.jsonl  for each case, another clean run of the same task
    labels.jsonl      for each case: trace_id, reference_id, fault, component, span_id and operator

Traces are OTLP JSON, one export batch a line; a few batches are sent twice. A label's span_id is the faulted tool,
delegation or guardrail span (for a loop, the first repeat).

The seed fixes every byte. Adding, removing or reordering a random draw changes the data that every seed gives.
"""
