# A damaged item is the shop's fault, so only an opened one costs a fee.
fee = price * 15 // 100 if condition == "opened" else 0
print(f"{condition}: fee of {fee} cents")
return {"refund": price - fee, "fee": fee}
