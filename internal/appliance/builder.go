package appliance

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// requirement is a Debian package that a build needs.
type requirement struct {
	name string
	// program is on the search path if the package is installed. For one without, any of the files is there.
	program string
	files   []string
}

var (
	forAll = []requirement{
		{name: "mmdebstrap", program: "mmdebstrap"},
		{name: "debian-archive-keyring", files: []string{"usr/share/keyrings/debian-archive-keyring.gpg"}},
	}
	forDisks = []requirement{
		{name: "fakeroot", program: "fakeroot"},
		{name: "e2fsprogs", program: "mke2fs"},
		{name: "syslinux", program: "syslinux"},
		{name: "syslinux-common", files: []string{"usr/lib/syslinux/mbr/mbr.bin", "usr/share/syslinux/mbr.bin"}},
		{name: "mtools", program: "mcopy"},
		{name: "qemu-utils", program: "qemu-img"},
	}
	// Where apt does not trust Debian's keyring by itself, mmdebstrap uses that only if it has gpg.
	outsideDebian   = requirement{name: "gpg", program: "gpg"}
	forUnprivileged = requirement{name: "uidmap", program: "newuidmap"}
)

func (i Image) requirements() []requirement {
	if i.Format == OCI {
		return slices.Clone(forAll)
	}
	return slices.Concat(forAll, forDisks)
}

// builder is the machine that an image is to be built on.
type builder struct {
	root fs.FS
	// path is the folders of programs, and self is this program.
	path []string
	self string
	// user is empty for root.
	user string
}

func thisBuilder() builder {
	b := builder{root: os.DirFS("/"), path: filepath.SplitList(searchPath())}
	b.self, _ = os.Executable() // it is only for advice
	if uid := os.Geteuid(); uid != 0 {
		b.user = strconv.Itoa(uid)
		known, err := user.LookupId(b.user)
		if err == nil {
			b.user = known.Username
		}
	}
	return b
}

func (b builder) has(r requirement) bool {
	files := r.files
	if r.program != "" {
		for _, folder := range b.path {
			files = append(files, strings.TrimPrefix(filepath.Join(folder, r.program), "/"))
		}
	}
	return slices.ContainsFunc(files, func(name string) bool {
		info, err := fs.Stat(b.root, name)
		return err == nil && (r.program == "" || info.Mode()&0o111 != 0)
	})
}

// read returns "" for a file that is not there.
func (b builder) read(name string) string {
	content, _ := fs.ReadFile(b.root, name)
	return strings.TrimSpace(string(content))
}

var isDebian = regexp.MustCompile(`(?m)^ID="?debian"?$`)

// check returns all that keeps an image from being built into the cache.
func (b builder) check(i Image, cache string) error {
	needs := i.requirements()
	if !isDebian.MatchString(b.read("etc/os-release")) {
		needs = append(needs, outsideDebian)
	}
	// Without user namespaces, mmdebstrap falls back on fakechroot.
	needsNamespace := b.user != "" && !b.has(requirement{program: "fakechroot"})
	if needsNamespace {
		needs = append(needs, forUnprivileged)
	}
	var causes, commands []string
	missing := namesOf(slices.DeleteFunc(needs, b.has))
	if len(missing) > 0 {
		causes = append(causes, "this machine lacks "+strings.Join(missing, ", "))
		if !b.has(requirement{program: "apt-get"}) {
			return &MissingRequirementsError{causes[0], "build it in a container of Debian", b.inContainer(i, cache)}
		}
		commands = append(commands, b.asRoot("apt-get", "update"), b.asRoot(slices.Concat(aptInstall, missing)...))
	}
	if needsNamespace {
		moreCauses, moreCommands := b.checkUserNamespaces()
		causes = append(causes, moreCauses...)
		commands = append(commands, moreCommands...)
	}
	if len(causes) == 0 {
		return nil
	}
	return &MissingRequirementsError{strings.Join(causes, ", and "), "prepare this machine", commands}
}

var aptInstall = []string{"apt-get", "install", "--yes", "--no-install-recommends"}

func namesOf(all []requirement) (names []string) {
	for _, r := range all {
		names = append(names, r.name)
	}
	return names
}

func (b builder) asRoot(words ...string) string {
	if b.user == "" {
		return shellescape.QuoteCommand(words)
	}
	return "sudo " + shellescape.QuoteCommand(words)
}

func (b builder) checkUserNamespaces() (causes, commands []string) {
	for _, setting := range []string{"user.max_user_namespaces=15000", "kernel.unprivileged_userns_clone=1"} {
		name, _, _ := strings.Cut(setting, "=")
		if b.read("proc/sys/"+strings.ReplaceAll(name, ".", "/")) == "0" {
			causes = append(causes, name+" forbids user namespaces")
			commands = append(commands, b.asRoot("sysctl", setting))
		}
	}
	const idsPerUser = 65536
	unused := 100_000
	for line := range strings.Lines(b.read("etc/subuid") + "\n" + b.read("etc/subgid")) {
		name, span, _ := strings.Cut(line, ":")
		if name == b.user {
			return causes, commands
		}
		var first, count int
		_, _ = fmt.Sscanf(span, "%d:%d", &first, &count) // a comment has neither
		unused = max(unused, first+count)
	}
	entry := shellescape.Quote(fmt.Sprintf("%s:%d:%d", b.user, unused, idsPerUser))
	return append(causes, "the user "+b.user+" has no subordinate ids"),
		append(commands, "echo "+entry+" | "+b.asRoot("tee", "-a", "/etc/subuid", "/etc/subgid"))
}

// inContainer returns commands that build the image into this user's cache, on a system without Debian's tools.
func (b builder) inContainer(i Image, cache string) []string {
	run := []string{
		"podman", "run", "--rm", "--privileged",
		"--volume", b.self + ":/usr/local/bin/tilemark:ro", "--volume", cache + ":/root/.cache/tilemark",
	}
	build := []string{"tilemark", "image", "build", "--flavour", string(i.Flavour), "--format", string(i.Format)}
	if i.Mirror != "" {
		build = append(build, "--mirror", i.Mirror)
	}
	for _, folder := range i.Add {
		run = append(run, "--volume", folder+":"+folder+":ro")
		build = append(build, "--add", folder)
	}
	script := "apt-get update && " + shellescape.QuoteCommand(slices.Concat(aptInstall, namesOf(i.requirements()))) +
		" && " + shellescape.QuoteCommand(build)
	commands := []string{
		shellescape.QuoteCommand([]string{"mkdir", "-p", cache}),
		b.asRoot(append(run, "docker.io/library/debian:"+suite, "sh", "-c", script)...),
	}
	if b.user != "" {
		commands = append(commands, b.asRoot("chown", "-R", b.user, cache))
	}
	if !b.has(requirement{program: "podman"}) && b.has(requirement{program: "dnf"}) {
		commands = slices.Insert(commands, 0, b.asRoot("dnf", "install", "--assumeyes", "podman"))
	}
	return commands
}

// MissingRequirementsError is the error of a machine that lacks what a build needs.
type MissingRequirementsError struct {
	cause, remedy string
	commands      []string
}

// Advice returns a clause on what is wrong, one on what to do, and the commands that do it.
func (u *MissingRequirementsError) Advice() (cause, remedy string, commands []string) {
	return u.cause, u.remedy, u.commands
}

func (u *MissingRequirementsError) Error() string {
	return fmt.Sprintf("the image cannot be built: %s; %s:\n  %s", u.cause, u.remedy, strings.Join(u.commands, "\n  "))
}
