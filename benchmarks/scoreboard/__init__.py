"""Every public call beside its peers. `rows` is the list, which asv and the report share."""
