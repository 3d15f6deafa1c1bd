// Structs behind a global slice and behind a map.
package main

type Account struct {
	ID      int64
	Balance int64
}

type Branch struct {
	Code  int64
	Staff int64
}

var ledger []Account

//go:noinline
func total(branches map[int64]*Branch, at int64) int64 {
	return branches[at].Staff + ledger[at].Balance
}

func main() {
	ledger = make([]Account, 2)
	println(total(map[int64]*Branch{1: {}}, 1))
}
