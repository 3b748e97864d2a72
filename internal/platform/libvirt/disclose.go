package libvirt

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	rpc "github.com/digitalocean/go-libvirt"

	"tilemark/internal/record"
)

// versions returns a text like "QEMU 7.2.0, libvirt 9.0.0".
func versions(conn *rpc.Libvirt) string {
	var known []string
	names := []string{"QEMU", "libvirt"}
	for i, ask := range []func() (uint64, error){conn.ConnectGetVersion, conn.ConnectGetLibVersion} {
		if v, err := ask(); err == nil && v > 0 {
			known = append(known, fmt.Sprintf("%s %d.%d.%d", names[i], v/1_000_000, v/1000%1000, v%1000))
		}
	}
	return strings.Join(known, ", ")
}

// systemOf returns the little that libvirt tells of a host's machine, or nil.
func systemOf(conn *rpc.Libvirt) *record.System {
	text, _ := conn.ConnectGetSysinfo(0) // a host without SMBIOS has none
	return parseSysinfo(text)
}

func parseSysinfo(text string) *record.System {
	type entry struct {
		Name  string `xml:"name,attr"`
		Value string `xml:",chardata"`
	}
	var info struct {
		BIOS   []entry `xml:"bios>entry"`
		System []entry `xml:"system>entry"`
	}
	if xml.Unmarshal([]byte(text), &info) != nil {
		return nil
	}
	facts := map[string]string{}
	for fact, entries := range map[string][]entry{"firmware": info.BIOS, "machine": info.System} {
		for _, e := range entries {
			wanted := slices.Contains([]string{"vendor", "date", "manufacturer", "product"}, e.Name)
			if wanted || e.Name == "version" && fact == "firmware" {
				facts[fact] = strings.TrimPrefix(facts[fact]+", "+e.Value, ", ")
			}
		}
	}
	return &record.System{Facts: facts}
}
