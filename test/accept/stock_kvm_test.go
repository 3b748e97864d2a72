//go:build accept && linux

package accept

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// The stock lab reaches no mirror, so the appliance is built outside it.
func TestStockKVMFollowingDoctor(t *testing.T) {
	m := stockLab(t)
	study := sets("platform={kind: libvirt, pin: true, shared: true, image: "+m.share(builtDisk(t))+"}",
		"nodes.auction={cpus: 2, memory: 512MiB}",
		"load.users=30", "relax=100", "timing={ramp: 2s, warmup: 15s, measure: 20s}")
	tilemark := func(words ...string) string {
		return platform.Command(slices.Concat([]string{"tilemark"}, words, study)...)
	}

	report, code := m.try(stockUser, tilemark("doctor"))
	if code != 4 || !strings.Contains(report, `no storage pool "default"`) ||
		!strings.Contains(report, `network "default" is stopped`) {
		t.Fatalf("on a new host, doctor exited with %d, and did not find both faults", code)
	}
	for _, command := range printedCommands(report) {
		m.must(stockUser, command)
	}
	m.must(stockUser, tilemark("plan"))

	var output bytes.Buffer
	running := m.login(stockUser, tilemark("run", "--out", "/var/tmp/kvm-run"))
	running.Stdout, running.Stderr = &output, &output
	if err := running.Start(); err != nil {
		t.Fatal(err)
	}
	// The guest has been set up in full once its seed is gone.
	pid := m.must(stockRoot,
		`until [ -e /run/libvirt/qemu/tilemark-*.pid ] && [ ! -e /var/lib/libvirt/images/*.seed ]; do
		sleep 3; pgrep -x tilemark >/dev/null || exit; done; cat /run/libvirt/qemu/tilemark-*.pid`)
	profile := m.must(stockRoot, "cat /proc/"+pid+"/attr/current")
	if !regexp.MustCompile(`^libvirt-\S+ \(enforce\)$`).MatchString(profile) {
		t.Errorf("QEMU's AppArmor profile is %q", profile)
	}
	if files := m.must(stockRoot, "ls -l /proc/"+pid+"/fd | grep kvm"); !strings.Contains(files, "kvm-vcpu") {
		t.Error("QEMU has no vCPU of KVM")
	}
	m.expectOnOneNUMANode(pid)

	_ = running.Wait() // an emulated machine may fail a step for its backlog
	t.Log(output.String())
	summary := m.fetch("/var/tmp/kvm-run").Summary
	served := func(op record.Operation) bool { return op.OK > 0 }
	if len(summary.Steps) != 1 || !slices.ContainsFunc(summary.Steps[0].Operations, served) ||
		slices.Contains(summary.Labels, record.Emulated) {
		t.Errorf("the run has the labels %v and the steps %+v", summary.Labels, summary.Steps)
	}
	left := m.must(stockRoot, "virsh list --all --name; ls /var/lib/libvirt/images; virsh -q net-dhcp-leases default")
	if left != "" {
		t.Errorf("the run has left %s", left)
	}
}

// expectOnOneNUMANode looks at all of a QEMU's threads, and at its guest's memory.
func (m stockMachine) expectOnOneNUMANode(pid string) {
	// Its largest mapping is the guest's memory.
	memory := m.must(stockRoot, `sed -n 's/.* anon=\([0-9]*\) .*/\1 &/p' /proc/`+pid+`/numa_maps | sort -n | tail -1`)
	holders := regexp.MustCompile(` N(\d+)=`).FindAllStringSubmatch(memory, -1)
	if len(holders) != 1 {
		m.t.Fatalf("the guest's memory is on %d NUMA nodes", len(holders))
	}
	var first, last int
	cpus := m.must(stockRoot, "cat /sys/devices/system/node/node"+holders[0][1]+"/cpulist")
	if _, err := fmt.Sscanf(cpus, "%d-%d", &first, &last); err != nil {
		m.t.Fatal(err)
	}
	threads := m.must(stockRoot, `cd /proc/`+pid+`/task
		for n in *; do echo $(cat $n/comm) $(grep Cpus_allowed: $n/status); done 2>/dev/null`)
	node, vCPUs := uint64(1)<<(last+1)-uint64(1)<<first, 0
	for line := range strings.Lines(threads) {
		name, mask, alive := strings.Cut(line, " Cpus_allowed: ")
		var allowed uint64
		_, err := fmt.Sscanf(mask, "%x", &allowed)
		if alive && (err != nil || allowed&^node != 0) {
			m.t.Errorf("the thread %s may run on the CPUs %b, and the guest's memory is by %s", name, allowed, cpus)
		}
		if strings.HasSuffix(name, "/KVM") {
			vCPUs++
		}
	}
	if vCPUs != 2 {
		m.t.Errorf("QEMU has %d threads for vCPUs", vCPUs)
	}
}
