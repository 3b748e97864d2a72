package app

import (
	_ "embed" // for the home page and its assets
	"net/http"

	"tilemark/internal/workload/serve"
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

const assetCaching = "public, max-age=3600"

var siteFiles = map[string]struct {
	serve.Content
	body []byte
}{
	"/":                {serve.HTML, homePage},
	"/assets/site.css": {serve.NewContent("text/css; charset=utf-8", assetCaching), stylesheet},
	"/assets/site.js":  {serve.NewContent("text/javascript; charset=utf-8", assetCaching), script},
	"/assets/logo.svg": {serve.NewContent("image/svg+xml", assetCaching), logo},
}

func serveSite(w http.ResponseWriter, r *http.Request) error {
	file, ok := siteFiles[r.URL.Path]
	if !ok {
		return serve.ErrNoRoute
	}
	file.Write(w, http.StatusOK, file.body)
	return nil
}
