"""`mlcompat upgrade`: is a change of lock safe, and if not, which package and release broke it?"""
