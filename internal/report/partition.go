package report

// partition sorts items into classes, in the order in which each class first appears.
func partition[T any, K comparable](items []T, classOf func(T) K) (classes [][]T) {
	index := map[K]int{}
	for _, item := range items {
		class := classOf(item)
		if _, seen := index[class]; !seen {
			index[class] = len(classes)
			classes = append(classes, nil)
		}
		classes[index[class]] = append(classes[index[class]], item)
	}
	return classes
}
