"""The HTTP that every platform's client shares: pacing, retries and typed failures."""
