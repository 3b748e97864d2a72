package app

import (
	_ "embed" // for the home page and its assets
	"net/http"
)

var (
	//go:embed site/index.html
	homePage []byte
	//go:embed site/assets/site.css
	stylesheet []byte
	//go:embed site/assets/site.js
	script []byte
	//go:embed site/assets/logo.svg
	logo []byte
)

var assetCaching = []string{"public, max-age=3600"}

var siteFiles = map[string]struct {
	content
	body []byte
}{
	"/":                {content{[]string{"text/html; charset=utf-8"}, []string{"no-cache"}}, homePage},
	"/assets/site.css": {content{[]string{"text/css; charset=utf-8"}, assetCaching}, stylesheet},
	"/assets/site.js":  {content{[]string{"text/javascript; charset=utf-8"}, assetCaching}, script},
	"/assets/logo.svg": {content{[]string{"image/svg+xml"}, assetCaching}, logo},
}

func serveSite(w http.ResponseWriter, r *http.Request) error {
	file, ok := siteFiles[r.URL.Path]
	if !ok {
		return errNoRoute
	}
	file.write(w, http.StatusOK, file.body)
	return nil
}
