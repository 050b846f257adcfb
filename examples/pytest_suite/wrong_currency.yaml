version: 1
rules:
  - {fault: "shop_faults:WrongCurrency", target: get_price, params: {currency: yen}}
accept: [failed_loudly]  # There is no right answer to give, so the agent must raise.
