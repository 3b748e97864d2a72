package power

import (
	"bytes"
	"cmp"
	"context"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"tilemark/internal/importer/toolout"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/support/child"
)

func decodeIPMI(at study.Section, keys *common) opener {
	given := struct {
		common
		URL       string `study:"url"`
		User      string `study:"user"`
		Password  string `study:"password,secret"`
		Interface string `study:"interface,oneof=lanplus|lan"`
		Cipher    *int   `study:"cipher,max=17"`
	}{common: *keys}
	at.Decode(&given)
	*keys = given.common
	if given.Covers == record.CoversCPU {
		at.Key("covers").Faultf("DCMI tells the power of a whole machine, so this meter covers server or storage")
	}
	var place string
	// Only -v tells a wrong password from a BMC that is silent.
	options, env := []string{"-v"}, []string{"LC_ALL=C"}
	switch address, ok := parseAddress(given.URL, "ipmi"); {
	case !at.Key("url").Exists():
		for _, key := range []string{"user", "password", "interface", "cipher"} {
			if at.Key(key).Exists() {
				at.Key(key).Faultf(`%s needs "url"; without it, ipmitool asks the BMC of the machine that it runs on`,
					at.Key(key))
			}
		}
	case !ok || address.Scheme != "ipmi":
		at.Key("url").Faultf("%s must be like ipmi://bmc.example or bmc.example:623", at.Key("url"))
	default:
		user, password := credentials(at, address, given.User, given.Password)
		port := cmp.Or(address.Port(), "623")
		options = append(options, "-I", cmp.Or(given.Interface, "lanplus"), "-H", address.Hostname(), "-p", port,
			"-U", user, "-E", "-N", "1", "-R", "2")
		place = net.JoinHostPort(strings.ToLower(address.Hostname()), port)
		if given.Cipher != nil {
			options = append(options, "-C", strconv.Itoa(*given.Cipher))
		}
		// ipmitool prefers the second, which the user's shell may have set.
		env = append(env, "IPMI_PASSWORD="+password, "IPMITOOL_PASSWORD="+password)
	}
	return func(c Config, _ func(Config) (Files, error)) (instrument, error) {
		program, err := child.Find(node.Program{Name: "ipmitool", Packages: "ipmitool"})
		if err != nil {
			return nil, err
		}
		return poll(c, &ipmitool{words: slices.Concat([]string{program}, options), env: env, place: place}), nil
	}
}

type ipmitool struct {
	words, env []string
	// place is empty for this machine's own BMC.
	place string
}

func (i *ipmitool) origin() origin {
	return origin{source: "DCMI's instantaneous power", place: i.place}
}

// ipmiPermanentErrors are the permanent failures that can be recognised in ipmitool's output.
var ipmiPermanentErrors = []struct {
	words   *regexp.Regexp
	meaning string
}{
	{
		regexp.MustCompile(`(?i)RAKP \d HMAC is invalid|unauthorized name|invalid user name|` +
			`Activate Session command failed|invalid integrity check|password is longer|Username is too long`),
		"the user name or password was refused",
	},
	{
		regexp.MustCompile(`(?i)insufficient privilege|unauthorized role|invalid role|` +
			`privilege level (exceeds|to \w+ failed)`),
		"the user has no permission",
	},
	{
		regexp.MustCompile(`(?i)no matching cipher suite|invalid \w+ algorithm|Unsupported cipher suite`),
		`the BMC wants another "cipher", usually 3 or 17`,
	},
	{
		regexp.MustCompile(`(?i)Address lookup for .* failed|Connection refused`),
		`the BMC cannot be reached; check "url"`,
	},
	{
		regexp.MustCompile(`(?i)Could not open device`),
		`this machine's BMC cannot be opened, which takes root and the module ipmi_devintf; give "url" for another`,
	},
	{regexp.MustCompile(`(?i)DCMI request failed because: Invalid command`), "the BMC does not give power by DCMI"},
}

func (i *ipmitool) read(ctx context.Context) (record.Reading, error) {
	// On SIGINT, ipmitool closes its session.
	output, failure := child.Run(ctx, child.Command{
		Words: slices.Concat(i.words, []string{"dcmi", "power", "reading"}),
		Env:   i.env, Apart: true, Stop: syscall.SIGINT,
	})
	w, err := toolout.DCMIWatts(string(output))
	if err == nil {
		// Without -C, ipmitool would wait seconds each time for a list that this BMC does not give, and then choose 3.
		if bytes.Contains(output, []byte("Unable to Get Channel Cipher Suites")) && !slices.Contains(i.words, "-C") {
			i.words = append(i.words, "-C", "3")
		}
		return watts(w, nil)
	}
	for _, known := range ipmiPermanentErrors {
		if words := known.words.Find(output); words != nil {
			return record.Reading{}, permanentf("%s (ipmitool says %q)", known.meaning, words)
		}
	}
	return record.Reading{}, cmp.Or(failure, err)
}
