"""The program that is sent to a host with every login. It needs only Python 3.9, and runs as the user.

It is compiled anew each time, so it is small and imports little.
"""
