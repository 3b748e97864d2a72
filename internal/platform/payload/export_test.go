package payload

// Find is Own without its memory.
var Find = own
