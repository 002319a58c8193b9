"""The formulas on torch operations. Loaded only once the caller has passed a tensor."""
