package driver

// Kept holds each user's connections from one step to the next, so that not everyone must connect anew.
// Its zero value is empty.
type Kept[T interface{ Close() }] struct{ earlier, present map[int]T }

// Take returns what the nth user had in the last step, or else a fresh one.
func (k *Kept[T]) Take(n int, fresh func() T) T {
	held, had := k.earlier[n]
	delete(k.earlier, n)
	if !had {
		held = fresh()
	}
	if k.present == nil {
		k.present = map[int]T{}
	}
	k.present[n] = held
	return held
}

// Close closes what no user has taken since the last call.
// Call it once each step's users have been made, and again after the last step.
func (k *Kept[T]) Close() {
	for _, held := range k.earlier {
		held.Close()
	}
	k.earlier, k.present = k.present, nil
}
