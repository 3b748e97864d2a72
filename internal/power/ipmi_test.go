package power

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"tilemark/internal/support/child"
)

func installed(t *testing.T, program string) {
	if _, err := exec.LookPath(program); err != nil {
		t.Skip(err)
	}
}

// responder is as much of IPMI 2.0 over LAN as a reading takes, with cipher suite 1, which checks the password and encrypts nothing.
type responder struct {
	state, sessions atomic.Int32
	// These are the console's: its session id, its random number, and its role and name.
	id, random, user []byte
}

const activated = 0x40

func (r *responder) listen(t *testing.T) string {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	go func() {
		for {
			packet := make([]byte, 512)
			n, from, err := socket.ReadFrom(packet)
			if err != nil {
				return
			}
			_, _ = socket.WriteTo(r.answer(packet[:n]), from) // ipmitool asks again
		}
	}()
	return socket.LocalAddr().String()
}

func (r *responder) answer(packet []byte) []byte {
	const version2, openSession, rakp1, rakp3 = 6, 0x10, 0x12, 0x14
	if packet[4] != version2 {
		message := r.command(packet[14:])
		return slices.Concat(packet[:13], []byte{byte(len(message))}, message)
	}
	ours, random, guid := []byte{1, 2, 3, 4}, make([]byte, 16), make([]byte, 16)
	sign := func(key []byte, parts ...[]byte) []byte {
		mac := hmac.New(sha1.New, key)
		mac.Write(slices.Concat(parts...))
		return mac.Sum(nil)
	}
	kind, request, session := packet[5]+1, packet[16:], make([]byte, 4)
	var payload []byte
	switch packet[5] {
	case openSession:
		r.id = request[4:8]
		payload = slices.Concat([]byte{request[0], 0, 4, 0}, r.id, ours, request[8:32])
	case rakp1:
		r.random, r.user = request[8:24], slices.Concat(request[24:25], request[27:])
		payload = slices.Concat([]byte{request[0], 0, 0, 0}, r.id, random, guid, sign([]byte(password), r.id, ours, r.random, random, guid, r.user))
	case rakp3:
		if request[1] == 0 {
			r.sessions.Add(1)
		}
		payload = slices.Concat([]byte{request[0], 0, 0, 0}, r.id, sign(sign([]byte(password), r.random, random, r.user), r.random, ours, guid)[:12])
	default:
		kind, session, payload = 0, r.id, r.command(request)
	}
	return slices.Concat(packet[:5], []byte{kind}, session, packet[10:14], binary.LittleEndian.AppendUint16(nil, uint16(len(payload))), payload)
}

func (r *responder) command(request []byte) []byte {
	const application, group = 0x06 << 8, 0x2c << 8
	data := []byte{0xc1} // an invalid command
	switch int(request[1]>>2)<<8 | int(request[5]) {
	case application | 0x38: // the channel's ways to authenticate
		data = []byte{0, 1, 0x80, 0x04, 0x02, 0, 0, 0, 0}
	case application | 0x3b: // set the privilege level
		data = []byte{0, request[6]}
	case application | 0x3c: // close the session
		r.sessions.Add(-1)
		data = []byte{0}
	case group | 0x02: // DCMI's power: 300 W now, then the least, most and mean, a time, a period and the state
		data = []byte{0, 0xdc, 44, 1, 90, 0, 144, 1, 210, 0, 0, 0, 0, 0x60, 0xe8, 3, 0, 0, byte(r.state.Load())}
	}
	checked := func(part []byte) []byte {
		var sum byte
		for _, b := range part {
			sum -= b
		}
		return append(part, sum)
	}
	return slices.Concat(checked([]byte{request[3], request[1] + 4}), checked(slices.Concat([]byte{request[0], request[4], request[5]}, data)))
}

func TestIPMItoolReadsDCMI(t *testing.T) {
	installed(t, "ipmitool")
	t.Setenv("IPMITOOL_PASSWORD", "another BMC's")
	var bmc responder
	meter := `kind: ipmi, cipher: 1, user: meter, password: "${PASSWORD}", url: "` + bmc.listen(t) + `"`
	b := open(t, meter)
	if !strings.Contains(b.warnings, "deactivated") {
		t.Errorf("the warnings are %q", b.warnings)
	}
	bmc.state.Store(activated)
	b.reads(300)
	if left := bmc.sessions.Load(); left != 0 {
		t.Errorf("%d sessions are open", left)
	}
	refused(t, strings.Replace(meter, "${PASSWORD}", "hunter three", 1), "password was refused")
}

// The simulator has real logins, and no DCMI.
func TestIPMItoolLogsInToOpenIPMI(t *testing.T) {
	installed(t, "ipmitool")
	installed(t, "ipmi_sim")
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	socket.Close()
	dir, address := t.TempDir(), socket.LocalAddr().String()
	write(t, dir+"/lan", fmt.Sprintf("name \"sim\"\nset_working_mc 0x20\nstartlan 1\naddr %s\npriv_limit admin\nallowed_auths_admin md5\n"+
		"guid a123456789abcdefa123456789abcdef\nendlan\nuser 2 true \"meter\" %q admin 10 md5\n", strings.Replace(address, ":", " ", 1), password))
	write(t, dir+"/emu", "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02\nmc_enable 0x20\n")
	simulator, err := child.Start(child.Command{Words: []string{"ipmi_sim", "-n", "-c", "lan", "-f", "emu", "-s", "."}, Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	defer simulator.Close()
	meter := fmt.Sprintf("kind: ipmi, cipher: 3, url: %q, ", address)
	if err := simulator.Await(t.Context(), func() bool {
		_, err := tryOpen(t, openTimeout, nil, meter+"user: nobody")
		return err != nil
	}); err != nil {
		t.Fatal(err)
	}
	refused(t, meter+`user: meter, password: "${PASSWORD}"`, "does not give power by DCMI")
	refused(t, meter+`user: meter, password: hunter three`, "password was refused")
	refused(t, meter+`user: other, password: "${PASSWORD}"`, "password was refused")
}

func TestIPMItoolsArguments(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "ipmitool"), `#!/bin/sh
echo "$*|$IPMI_PASSWORD" >>"$0.log"
echo Unable to Get Channel Cipher Suites
echo Instantaneous power reading: 250 Watts
echo Power reading state is: activated
`)
	t.Setenv("PATH", dir)
	open(t, `kind: ipmi, url: bmc.example, user: meter, password: "${PASSWORD}"`).reads(250)
	const options = "-v -I lanplus -H bmc.example -p 623 -U meter -E -N 1 -R 2"
	want := options + " dcmi power reading|" + password + "\n" + options + " -C 3 dcmi power reading|" + password + "\n"
	if got, err := os.ReadFile(filepath.Join(dir, "ipmitool.log")); string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
