package study

// Section is a place in a study.
type Section struct{}
