package app

import (
	"embed"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"tilemark/internal/workload/kit/serve"
)

// siteFolder is what a person's browser loads.
// Simulated users fetch only the home page and the three assets that it links to.
//
//go:embed site
var siteFolder embed.FS

const assetCaching = "public, max-age=3600"

var contentByExtension = map[string]serve.Content{
	".html": serve.HTML,
	".json": serve.NewContent("application/json", "no-cache"),
	".css":  serve.NewContent("text/css; charset=utf-8", assetCaching),
	".js":   serve.NewContent("text/javascript; charset=utf-8", assetCaching),
	".svg":  serve.NewContent("image/svg+xml", assetCaching),
}

type siteFile struct {
	serve.Content
	body []byte
}

// siteFiles holds the files by URL path, so that a request copies nothing.
var siteFiles = func() map[string]siteFile {
	files := map[string]siteFile{}
	// Embedded files are always readable.
	_ = fs.WalkDir(siteFolder, ".", func(name string, _ fs.DirEntry, _ error) error {
		if content, served := contentByExtension[path.Ext(name)]; served {
			body, _ := siteFolder.ReadFile(name)
			files[strings.TrimSuffix(strings.TrimPrefix(name, "site"), "index.html")] = siteFile{content, body}
		}
		return nil
	})
	return files
}()

func serveSite(w http.ResponseWriter, r *http.Request) error {
	file, ok := siteFiles[r.URL.Path]
	if !ok {
		return serve.ErrNoRoute
	}
	file.Write(w, http.StatusOK, file.body)
	return nil
}
