"""One pass: observe the platform, plan, execute. It prints nothing and knows no vendor."""
