package cli

// Kinds lets a test check a study without reaching its platform.
var Kinds = kinds
