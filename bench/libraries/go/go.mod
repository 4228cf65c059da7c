module fetch

go 1.26
