package record

// Range is where a maximum or a score of another run on the same machine would probably lie.
// It has both ends or neither.
type Range struct {
	Low  *float64 `json:"low,omitempty"`
	High *float64 `json:"high,omitempty"`
}

// Between returns the range with the given ends.
func Between(low, high float64) Range { return Range{Low: &low, High: &high} }

// Ends returns the two ends, and false if there is no range.
func (r Range) Ends() (low, high float64, ok bool) {
	if r.Low == nil || r.High == nil {
		return 0, 0, false
	}
	return *r.Low, *r.High, true
}

// joinRanges returns the range of the mean of several repeats, or none unless each has one. A machine's drift is
// shared by its repeats, so more of them do not narrow it. It is the mean of theirs, widened to hold every sample.
func joinRanges(ranges []Range, samples []float64) Range {
	var lows, highs []float64
	for _, r := range ranges {
		low, high, ok := r.Ends()
		if !ok {
			return Range{}
		}
		lows, highs = append(lows, low), append(highs, high)
	}
	low, high := Mean(lows), Mean(highs)
	for _, sample := range samples {
		low, high = min(low, sample), max(high, sample)
	}
	return Between(low, high)
}
