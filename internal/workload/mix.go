package workload

// Tolerance returns the fraction of itself by which an operation's share of the mix may be off.
func Tolerance(share float64) float64 {
	if share > 0.05 {
		return 0.1
	}
	return 0.2
}
