package node

// Image is a container image of the user's. The agent is added to it, and runs its program.
type Image struct {
	Name string
	// OwnCommand is true if that program is the one which the image names.
	OwnCommand bool
}

// ImageConfig is what an image says of how its program is to be run.
type ImageConfig struct {
	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
	Env        []string `json:"env,omitempty"`
	User       string   `json:"user,omitempty"`
	Dir        string   `json:"dir,omitempty"`
	StopSignal string   `json:"stop_signal,omitempty"`
}
