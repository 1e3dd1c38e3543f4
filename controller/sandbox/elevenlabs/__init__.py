"""A stand-in for the ElevenLabs Agents API: tools, secrets and agents."""
