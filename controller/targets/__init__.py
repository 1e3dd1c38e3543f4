"""The platforms' clients, behind one protocol, and the HTTP that they share."""
