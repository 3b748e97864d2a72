package app

import (
	"bytes"
	"encoding/json"
	"image/jpeg"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/workload"
)

func TestOpenAPIHasExactlyTheRoutes(t *testing.T) {
	a := openApp(t, workload.Site{})
	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	if err := json.Unmarshal(visitor{tb: t, app: a}.fetch("/openapi.json").Body.Bytes(), &document); err != nil {
		t.Fatal(err)
	}
	routes := []string{"GET /{$}", "GET /assets/{name}", "GET /openapi.json"} // these are not the API
	for pattern, methods := range document.Paths {
		for method := range methods {
			routes = append(routes, strings.ToUpper(method)+" "+pattern)
		}
	}
	if slices.Sort(routes); !slices.Equal(routes, a.Routes()) {
		t.Errorf("the document has\n%q\nand the router has\n%q", routes, a.Routes())
	}
}

func TestScriptsAreAllImportedAndWriteNoMarkup(t *testing.T) {
	v := visitor{tb: t, app: openApp(t, workload.Site{})}
	imports, markup := regexp.MustCompile(`(?m)^import .* from "\./(.+)";$`), regexp.MustCompile(`(inner|outer|Adjacent)HTML|document\.write`)
	scripts := []string{"/assets/site.js"}
	for i := 0; i < len(scripts); i++ {
		w := v.fetch(scripts[i])
		expect(t, scripts[i], w.Code, http.StatusOK)
		expect(t, "markup written by "+scripts[i], markup.FindString(w.Body.String()), "")
		for _, match := range imports.FindAllStringSubmatch(w.Body.String(), -1) {
			if script := "/assets/" + match[1]; !slices.Contains(scripts, script) {
				scripts = append(scripts, script)
			}
		}
	}
	for address := range siteFiles {
		if path.Ext(address) == ".js" && !slices.Contains(scripts, address) {
			t.Errorf("nothing imports %s", address)
		}
	}
}

func TestEverySamplePictureFitsItsImage(t *testing.T) {
	for slot, meanBytes := range map[int]int{thumbnailSlot: thumbnailBytes, fullImageSlot: fullImageBytes, firstPreviewSlot + mostPreviews - 1: previewBytes} {
		for item := range int64(10) {
			smallest := make([]byte, meanBytes*9/10)
			paint(smallest, 1, imageID(item, slot))
			if _, err := jpeg.Decode(bytes.NewReader(smallest)); err != nil {
				t.Errorf("item %d, slot %d: %v", item, slot, err)
			}
		}
	}
}
