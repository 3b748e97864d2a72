// Manpages writes a manual page for each command into the folder that it is given.
package main

import (
	"log"
	"os"

	"github.com/spf13/cobra/doc"

	"tilemark/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manpages FOLDER")
	}
	root := cli.Commands()
	root.DisableAutoGenTag = true
	header := &doc.GenManHeader{Section: "1", Source: "tilemark", Manual: "tilemark manual"}
	if err := doc.GenManTree(root, header, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
