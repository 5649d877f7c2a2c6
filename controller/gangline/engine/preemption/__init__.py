"""Finds the cheapest victims that provably make room for a group."""
