package compare

import "slices"

// Rounds returns, for each round, the order in which so many variants run. Each leads equally often, as
// nearly as the numbers allow. A steady drift cancels if the rounds are even, or a multiple of the variants.
func Rounds(variants, rounds int) [][]int {
	all := make([][]int, rounds)
	for round := range all {
		if rounds%2 == 0 && round%2 == 1 {
			all[round] = slices.Clone(all[round-1])
			slices.Reverse(all[round])
			continue
		}
		for place := range variants {
			all[round] = append(all[round], (place+round*(variants-1))%variants)
		}
	}
	return all
}
