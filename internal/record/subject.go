package record

import (
	"bytes"
	"encoding/json"
	"maps"
)

// Subject says what a metric is about, where there is a choice.
type Subject struct {
	Variant string  `json:"variant,omitempty"`
	Users   int     `json:"users,omitempty"`
	Rate    float64 `json:"rate,omitempty"`
	Tiles   float64 `json:"tiles,omitempty"`
	Scale
	Point
	Instance  string `json:"instance,omitempty"`
	Job       string `json:"job,omitempty"`
	Tenancy   string `json:"tenancy,omitempty"`
	Operation string `json:"operation,omitempty"`
	// After is the key of a Disruption.
	After  string   `json:"after,omitempty"`
	Covers Coverage `json:"covers,omitempty"`
	// other holds the keys of a later version or another program, as a JSON object.
	// Dropping them would pair unlike figures.
	other string
}

// Subject returns the subject of a metric measured at this load.
func (l Load) Subject() Subject { return Subject{Users: l.Users, Rate: l.Rate, Tiles: l.Tiles} }

// Load returns the subject's load, which is zero if it has none.
func (s Subject) Load() Load { return Load{Users: s.Users, Rate: s.Rate, Tiles: s.Tiles} }

// Other returns the keys that this version does not know, with their values as text.
func (s Subject) Other() map[string]string {
	var raw map[string]json.RawMessage
	_ = json.Unmarshal([]byte(s.other), &raw) // it is empty, or of our own making
	texts := map[string]string{}
	for key, value := range raw {
		text := string(value)
		_ = json.Unmarshal(value, &text) // what is no string stays as written
		texts[key] = text
	}
	return texts
}

// plainSubject is a Subject without its methods.
type plainSubject Subject

// MarshalJSON implements json.Marshaler.
func (s Subject) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(plainSubject(s))
	known := bytes.TrimSpace(out.Bytes())
	switch {
	case err != nil || s.other == "":
		return known, err
	case len(known) == len("{}"):
		return []byte(s.other), nil
	}
	return append(append(known[:len(known)-1], ','), s.other[1:]...), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Subject) UnmarshalJSON(data []byte) error {
	var all map[string]json.RawMessage
	if err := json.Unmarshal(data, (*plainSubject)(s)); err != nil {
		return err
	}
	_ = json.Unmarshal(data, &all) // it has just been read as an object
	maps.DeleteFunc(all, func(key string, _ json.RawMessage) bool {
		switch key {
		case "variant", "users", "rate", "tiles", "cpus", "instances", "workers", "outstanding", "block_size",
			"instance", "job", "tenancy", "operation", "after", "covers":
			return true
		}
		return false
	})
	if len(all) == 0 {
		return nil
	}
	other, err := json.Marshal(all)
	s.other = string(other)
	return err
}
