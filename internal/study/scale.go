package study

import (
	"slices"

	"tilemark/internal/record"
)

func decodeScale(s Section, load Load) Scale {
	var given struct {
		CPUs      []int `study:"cpus,min=1,max=4096"`
		Instances []int `study:"instances,min=1,max=10000"`
	}
	before := len(s.doc.findings)
	s.Decode(&given)
	scale := Scale{At: s}
	sizes := slices.Concat(given.CPUs, given.Instances)
	switch {
	case !s.Exists() || len(s.doc.findings) > before:
	case len(given.CPUs) > 0 && len(given.Instances) > 0:
		s.Faultf(`scale has both "cpus" and "instances"; keep one, as in --set 'scale={instances: [1, 2]}'`)
	case len(sizes) == 0:
		s.Faultf(`scale needs "cpus" or "instances", such as {cpus: [1, 2, 4]}`)
	case !slices.IsSorted(sizes) || len(slices.Compact(slices.Clone(sizes))) < len(sizes):
		s.Faultf("the sizes in scale must rise")
	case load.Axis() != "" && len(load.Levels) != 1:
		s.Faultf("scale needs one fixed load, such as {users: 8}, which each CPU or instance gets")
	default:
		for _, n := range given.CPUs {
			scale.Sizes = append(scale.Sizes, record.Scale{CPUs: n})
		}
		for _, n := range given.Instances {
			scale.Sizes = append(scale.Sizes, record.Scale{Instances: n})
		}
	}
	return scale
}
