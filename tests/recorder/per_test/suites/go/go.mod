module example.invalid/planted

go 1.19
