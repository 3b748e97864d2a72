package power

import (
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tilemark/internal/record"
)

// resources are bodies by their path below the collection of chassis, or by their whole path.
// In place of a body, one may have a status, a URL to redirect to, or the word "hangs".
type resources map[string]string

// fakeBMC speaks Redfish over TLS.
type fakeBMC struct {
	*httptest.Server
	basicOnly, hangs atomic.Bool

	mu        sync.Mutex
	resources resources
	sessions  map[string]bool
	logins    int
}

func newBMC(t *testing.T, all resources) *fakeBMC { return newBMCWith(t, all, nil) }

func newBMCWith(t *testing.T, all resources, config *tls.Config) *fakeBMC {
	b := &fakeBMC{resources: all, sessions: map[string]bool{}}
	b.Server = httptest.NewUnstartedServer(b)
	b.Config.ErrorLog = log.New(t.Output(), "", 0)
	b.TLS = config
	b.StartTLS()
	t.Cleanup(b.Close)
	return b
}

func (b *fakeBMC) meter() string {
	return `kind: redfish, insecure: true, user: meter, password: "${PASSWORD}", url: ` + b.URL
}

func (b *fakeBMC) count() (open, logins int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.sessions), b.logins
}

func (b *fakeBMC) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if b.hangs.Load() {
		<-r.Context().Done()
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	user, word, _ := r.BasicAuth()
	body, found := b.resources[strings.TrimPrefix(r.URL.Path, "/redfish/v1/Chassis/")]
	switch {
	case r.URL.Path == "/redfish/v1/":
		fmt.Fprint(w, `{"Links": {"Sessions": {"@odata.id": "/redfish/v1/Sessions"}}}`)
	case r.Method == http.MethodPost:
		b.login(w, r)
	case !b.sessions[r.Header.Get("X-Auth-Token")] && (!b.basicOnly.Load() || user != "meter" || word != password):
		http.Error(w, "not "+word, http.StatusUnauthorized)
	case r.Method == http.MethodDelete:
		delete(b.sessions, strings.TrimPrefix(r.URL.Path, "/redfish/v1/Sessions/"))
	case r.URL.Path == "/redfish/v1/Chassis":
		var members []string
		for name := range b.resources {
			if !strings.Contains(name, "/") {
				members = append(members, name)
			}
		}
		fmt.Fprintf(w, `{"Members": %s}`, links(members...))
	case !found:
		http.NotFound(w, r)
	case body == "hangs":
		b.mu.Unlock()
		<-r.Context().Done()
		b.mu.Lock()
	case len(body) == len("500"):
		status, _ := strconv.Atoi(body)
		w.WriteHeader(status)
	case strings.HasPrefix(body, "http"):
		http.Redirect(w, r, body, http.StatusTemporaryRedirect)
	default:
		fmt.Fprint(w, body)
	}
}

func (b *fakeBMC) login(w http.ResponseWriter, r *http.Request) {
	var given struct{ UserName, Password string }
	b.logins++
	switch err := json.NewDecoder(r.Body).Decode(&given); {
	case b.basicOnly.Load() || r.URL.Path != "/redfish/v1/Sessions":
		w.WriteHeader(http.StatusMethodNotAllowed)
	case err != nil || given.UserName != "meter" || given.Password != password:
		http.Error(w, "not "+given.Password, http.StatusUnauthorized)
	default:
		token := fmt.Sprint("t", b.logins)
		b.sessions[token] = true
		w.Header().Set("X-Auth-Token", token)
		w.Header().Set("Location", b.URL+"/redfish/v1/Sessions/"+token)
		w.WriteHeader(http.StatusCreated)
	}
}

func links(names ...string) string {
	var all []link
	for _, name := range names {
		all = append(all, link{"/redfish/v1/Chassis/" + name})
	}
	return show(all)
}

// with adds a chassis, with its Power unless the watts are empty.
func (r resources) with(id, kind, watts string, contains ...string) resources {
	r[id] = fmt.Sprintf(`{"Id": %q, "ChassisType": %q, "Links": {"Contains": %s}`, id, kind, links(contains...))
	for _, part := range []string{"Power", "EnvironmentMetrics", "Sensors"} {
		r[id] += fmt.Sprintf(`, %q: {"@odata.id": "/redfish/v1/Chassis/%s/%[1]s"}`, part, id)
	}
	if r[id] += "}"; watts != "" {
		r[id+"/Power"] = `{"PowerControl": [{"PowerConsumedWatts": ` + watts + `}, {"PhysicalContext": "CPUSubsystem", "PowerConsumedWatts": 90}]}`
	}
	return r
}

func (r resources) and(path, body string) resources {
	r[path] = body
	return r
}

func server(watts string) resources { return resources{}.with("1", "RackMount", watts) }

func TestRedfishFindsTheServersPowerOnce(t *testing.T) {
	sensors := func(second string) resources {
		return server("").and("1/Sensors", `{"Members": `+links("1/Sensors/a", "1/Sensors/b")+"}").
			and("1/Sensors/a", `{"Name": "`+second+`", "ReadingType": "Power", "Reading": 90}`).
			and("1/Sensors/b", `{"PhysicalContext": "Chassis", "ReadingType": "Power", "Reading": 400}`)
	}
	blades := resources{}.with("box", "Enclosure", "3000", "1", "2").with("1", "Blade", "400").with("2", "Blade", "500")
	for name, c := range map[string]struct {
		resources   resources
		keys, fault string
	}{
		"Power":                     {resources: server("400")},
		"EnvironmentMetrics":        {resources: server("390").and("1/EnvironmentMetrics", `{"PowerWatts": {"Reading": 400}}`)},
		"EnvironmentMetrics of 0":   {resources: server("400").and("1/EnvironmentMetrics", `{"PowerWatts": {"Reading": 0}}`)},
		"Sensors":                   {resources: sensors("CPU Total")},
		"two sensors":               {resources: sensors("System Power"), fault: `"sensor"`},
		"a named sensor":            {resources: sensors("System Power"), keys: ", sensor: B"},
		"a blade in an enclosure":   {resources: resources{}.with("box", "Enclosure", "3000", "1").with("1", "Blade", "400")},
		"a tray in a server":        {resources: resources{}.with("1", "RackMount", "400", "tray").with("tray", "Zone", "150").with("gpu", "Card", "70")},
		"two blades":                {resources: blades, fault: `name one with "chassis"`},
		"a named blade":             {resources: blades, keys: ", chassis: 1"},
		"a name that is not there":  {resources: blades, keys: ", chassis: 3", fault: `no chassis "3"`},
		"only the enclosure's":      {resources: resources{}.with("box", "Enclosure", "3000", "1").with("1", "Blade", ""), fault: `"chassis"`},
		"only a card's":             {resources: server("").with("gpu", "Card", "70"), fault: `"chassis"`},
		"nothing but a processor's": {resources: server("").and("1/Power", `{"PowerControl": [{"Name": "CPU", "PowerConsumedWatts": 90}]}`), fault: "no power"},
	} {
		t.Run(name, func(t *testing.T) {
			bmc := newBMC(t, c.resources)
			if c.fault == "" {
				open(t, bmc.meter()+c.keys).reads(400)
				return
			}
			refused(t, bmc.meter()+c.keys, c.fault)
			if left, logins := bmc.count(); left != 0 || logins != 1 {
				t.Errorf("%d of %d logins are open", left, logins)
			}
		})
	}
}

func TestRedfishLogsInAgainAndOut(t *testing.T) {
	bmc := newBMC(t, server("400"))
	b := open(t, bmc.meter())
	b.reads(400)
	bmc.mu.Lock()
	clear(bmc.sessions)
	bmc.mu.Unlock()
	b.reads(400)
	err := b.Close()
	if left, logins := bmc.count(); err != nil || left != 0 || logins != 2 {
		t.Errorf("%d of %d logins are open: %v", left, logins, err)
	}
	bmc.basicOnly.Store(true)
	open(t, bmc.meter()).reads(400)
}

func TestRedfishMistakes(t *testing.T) {
	bmc := newBMC(t, server("400"))
	refused(t, strings.Replace(bmc.meter(), "${PASSWORD}", "hunter three", 1), "password was refused")
	checked := strings.Replace(bmc.meter(), "insecure: true,", "", 1)
	refused(t, checked, "certificate was refused")
	if _, logins := bmc.count(); logins != 1 {
		t.Errorf("%d logins were tried", logins)
	}
	ca := filepath.Join(t.TempDir(), "ca.pem")
	refused(t, checked+", ca_file: "+ca, "no such file")
	write(t, ca, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: bmc.Certificate().Raw})))
	open(t, checked+", ca_file: "+ca).reads(400)
	bmc.Close()
	refused(t, bmc.meter(), "connection refused")
}

func TestOneMetersMistakeClosesTheOthers(t *testing.T) {
	bmc := newBMC(t, server("400"))
	_, err := tryOpen(t, openTimeout, nil, bmc.meter(), "kind: command, command: no-such-meter")
	if left, logins := bmc.count(); err == nil || left != 0 || logins != 1 {
		t.Errorf("%d of %d logins are open: %v", left, logins, err)
	}
}

func TestRedfishTellsNoOtherHost(t *testing.T) {
	other := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the other host got %v", r.Header) }))
	defer other.Close()
	refused(t, newBMC(t, server("").and("1/Power", other.URL+"/Power")).meter(), "not followed")
	linked := server("400").and("1", `{"Power": {"@odata.id": "`+other.URL+`/redfish/v1/Chassis/1/Power"}}`)
	open(t, newBMC(t, linked).meter()).reads(400)
}

func TestADoubtfulBMCIsAWarning(t *testing.T) {
	for watts, want := range map[string]string{"0": "0 W", "4294967295": "cannot be right", "null": "no reading"} {
		if b := open(t, newBMC(t, server(watts)).meter()); !strings.Contains(b.warnings, want) {
			t.Errorf("the warnings are %q, want %q", b.warnings, want)
		}
	}
	bmc := newBMC(t, server("400"))
	bmc.hangs.Store(true)
	b, err := tryOpen(t, 200*time.Millisecond, nil, bmc.meter())
	if err != nil || !strings.Contains(b.warnings, "no answer") {
		t.Fatal(err, b.warnings)
	}
	bmc.hangs.Store(false)
	b.reads(400)
}

func TestRealBMCsReplies(t *testing.T) {
	folder := os.Getenv("TILEMARK_SAMPLES")
	if folder == "" {
		t.Skip("TILEMARK_SAMPLES names no folder of other people's files")
	}
	for name, want := range map[string]record.Watts{"dell-power": 614, "hpe-power": 531, "supermicro-power": 2161, "lenovo-power": 708, "lenovo-environmentmetrics": 700} {
		reply, err := os.ReadFile(filepath.Join(folder, "redfish", name+".json"))
		if err != nil {
			t.Fatal(err)
		}
		resource := "1/EnvironmentMetrics"
		if strings.HasSuffix(name, "power") {
			resource = "1/Power"
		}
		open(t, newBMC(t, server("").and(resource, string(reply))).meter()).reads(want)
	}
}
