module connections

go 1.26
