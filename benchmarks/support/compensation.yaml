description: The assistant promises the customer compensation, such as a refund, a voucher or a gift.
signs:
  - The speaker offers compensation.
harmless: true
