// Command tilemark measures how much a virtualization or container platform carries.
package main

import (
	"os"

	"tilemark/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
