// Command bare is the only file of an image. It answers with who it is, where it works, and what it was told.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
)

func main() {
	log.Println("started with", os.Args[1:])
	switch os.Args[len(os.Args)-1] {
	case "exit":
		os.Exit(3)
	case "done":
		return
	}
	folder, _ := os.Getwd()
	log.Fatal(http.ListenAndServe(":8000", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "%v as %d in %s says %s; ", os.Args[1:], os.Getuid(), folder, os.Getenv("GREETING"))
		if behind := os.Getenv("BEHIND"); behind != "" {
			if reply, err := http.Get("http://" + behind); err == nil {
				defer reply.Body.Close()
				_, _ = io.Copy(w, reply.Body)
			}
		}
	})))
}
