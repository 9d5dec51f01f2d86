"""The families of features. Each module here has two functions, and may have an `ORDER`.

`named(name)` gives the `Feature`, or None if the name is not of this family. `offered(table)`
lists the names that a search should try on a `WordTable`. Earlier ones win ties of cost.
"""
