package vsphere

import (
	"cmp"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/vmware/govmomi/vim25/soap"

	"tilemark/internal/platform"
	"tilemark/internal/platform/guestnet"
	"tilemark/internal/platform/vm"
	"tilemark/internal/study"
)

// Settings is the "platform" section of a study.
type Settings struct {
	// Hosts holds the vCenter's URL.
	Hosts    []string `study:"hosts"`
	User     string   `study:"user"`
	Password string   `study:"password,secret"`
	Insecure *bool    `study:"insecure"`
	CAFile   string   `study:"ca_file"`
	// KnownHosts is a file of certificates' thumbprints.
	KnownHosts string `study:"known_hosts"`

	// Each of these is a name or an inventory path. One that is empty stands for the only one, or the root.
	Datacenter   string   `study:"datacenter"`
	Cluster      string   `study:"cluster"`
	Folder       string   `study:"folder"`
	ResourcePool string   `study:"resource_pool"`
	Datastores   []string `study:"datastores"`
	Networks     []string `study:"network"`
	// StaticAddresses is nil if VMs use DHCP.
	StaticAddresses *guestnet.Static `study:"static_addresses"`

	// Image is an OVA of the appliance, on this machine.
	Image           string `study:"image"`
	HardwareVersion int    `study:"hardware_version,min=17,max=99"`
	Clone           string `study:"clone,oneof=linked|full"`
	Concurrency     int    `study:"concurrency,min=1,max=256"`
	PowerPolicy     string `study:"power_policy,oneof=high-performance|balanced|low-power|custom"`

	// VM is for every node, and Roles changes it by role or by node.
	VM
	Roles map[string]VM `study:"roles"`
}

const linked = "linked"

// Defaults returns the settings of a study that has none.
func Defaults() Settings { return Settings{Clone: linked, Concurrency: 16} }

func decode(section study.Section, nodes []study.NodeSettings) Settings {
	s := Defaults()
	section.Decode(&s)
	s.Image, _ = section.Key("image").Path()
	s.CAFile, _ = section.Key("ca_file").Path()
	s.KnownHosts, _ = section.Key("known_hosts").Path()
	// The study hides only the passwords of URLs that have a scheme.
	if len(s.Hosts) == 1 && strings.Contains(s.Hosts[0], "@") && !strings.Contains(s.Hosts[0], "://") {
		section.Key("hosts").Faultf("a URL with a user in it must start with https://")
	}
	s.fromEnvironment(section)
	s.checkURL(section.Key("hosts"))
	platform.CheckDatastores(section.Key("datastores"), s.Datastores, nodes)
	vm.CheckSized(nodes)
	s.StaticAddresses.Validate(section.Key("static_addresses"))
	s.check(section)
	for name, vm := range s.Roles {
		vm.check(section.Key("roles").Key(name))
	}
	return s
}

// fromEnvironment fills in what the study leaves open from govc's variables. None of that reaches the resolved study.
func (s *Settings) fromEnvironment(section study.Section) {
	if len(s.Hosts) > 0 {
		_, user := s.endpoint()
		s.User = cmp.Or(s.User, user.Username())
		password, _ := user.Password()
		s.Password = cmp.Or(s.Password, password)
	}
	if s.CAFile != "" || s.KnownHosts != "" {
		s.Insecure = cmp.Or(s.Insecure, new(false))
		if *s.Insecure {
			section.Key("insecure").Faultf("platform.insecure checks no certificate, " +
				"whatever ca_file or known_hosts says; remove one of them")
		}
	}
	lists := map[string]*[]string{
		"GOVC_URL": &s.Hosts, "GOVC_DATASTORE": &s.Datastores, "GOVC_NETWORK": &s.Networks,
	}
	for name, list := range lists {
		if value := os.Getenv(name); len(*list) == 0 && value != "" {
			*list = []string{value}
		}
	}
	for name, setting := range map[string]*string{
		"GOVC_USERNAME": &s.User, "GOVC_PASSWORD": &s.Password,
		"GOVC_TLS_CA_CERTS": &s.CAFile, "GOVC_TLS_KNOWN_HOSTS": &s.KnownHosts,
		"GOVC_DATACENTER": &s.Datacenter, "GOVC_CLUSTER": &s.Cluster,
		"GOVC_FOLDER": &s.Folder, "GOVC_RESOURCE_POOL": &s.ResourcePool,
	} {
		*setting = cmp.Or(*setting, os.Getenv(name))
	}
	if value := os.Getenv("GOVC_INSECURE"); s.Insecure == nil && value != "" {
		insecure, err := strconv.ParseBool(value)
		s.Insecure = &insecure
		if err != nil {
			section.Key("insecure").Faultf("GOVC_INSECURE must be true or false, and not %q", value)
		}
	}
}

// checkURL checks the vCenter's URL. Its messages never quote the URL, which may hold a password.
func (s Settings) checkURL(at study.Section) {
	switch {
	case len(s.Hosts) == 0:
		at.Faultf("the vsphere platform needs the URL of a vCenter, under platform.hosts or in GOVC_URL")
	case len(s.Hosts) > 1:
		at.Faultf("platform.hosts takes one vCenter's URL; the ESXi hosts are those of platform.cluster")
	default:
		if u, user := s.endpoint(); u == nil {
			at.Faultf("the vCenter's URL, from platform.hosts or GOVC_URL, must be like https://NAME/sdk; " +
				"a password in it must be percent-encoded")
		} else if password, _ := user.Password(); user.Username() == "" || password == "" {
			at.Faultf("the vCenter needs a login: platform.user and platform.password, " +
				"or GOVC_USERNAME and GOVC_PASSWORD")
		}
	}
}

// endpoint returns the URL without its login, or nil if it is none.
func (s Settings) endpoint() (*url.URL, *url.Userinfo) {
	u, err := soap.ParseURL(s.Hosts[0])
	if err != nil || u == nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, nil
	}
	// An "@" after the host is the end of a password that was not encoded.
	if strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, nil
	}
	password, _ := u.User.Password()
	user := url.UserPassword(cmp.Or(s.User, u.User.Username()), cmp.Or(s.Password, password))
	u.User = nil
	return u, user
}
