package compare

import "slices"

// Order returns the order in which so many variants run in a round, which counts from 0. Each leads equally often, as
// nearly as the numbers allow. If mirrored is true, each second round is the reverse of the one before, so that a
// steady drift cancels over an even number of rounds. Otherwise it cancels over a multiple of the variants.
func Order(variants, round int, mirrored bool) (order []int) {
	if mirrored && round%2 == 1 {
		order = Order(variants, round-1, mirrored)
		slices.Reverse(order)
		return order
	}
	for place := range variants {
		order = append(order, (place+round*(variants-1))%variants)
	}
	return order
}
