"""Scheduling task graphs: HEFT, CPOP and a reconstruction of the Array Method."""
