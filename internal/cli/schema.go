package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/spf13/cobra"

	"tilemark/internal/plan"
	"tilemark/internal/power"
	"tilemark/internal/schema"
	"tilemark/internal/storage/iofilter"
	"tilemark/internal/study"
)

func schemaCommand() *cobra.Command {
	schemas := map[string]func() (*jsonschema.Schema, error){"study": studySchema, "summary": schema.Summary}
	return &cobra.Command{
		Use:       "schema study|summary",
		Short:     "Print the JSON Schema of a study, or of summary.json",
		Example:   "  tilemark schema study > study.schema.json",
		ValidArgs: []string{"study", "summary"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := schemas[args[0]]()
			if err != nil {
				return err
			}
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(s)
		},
	}
}

// studySchema learns a study's form from the code that decodes one, so the two cannot differ.
func studySchema() (*jsonschema.Schema, error) {
	var form study.Form
	for _, text := range outlines() {
		// An outline is no complete study, so it has faults.
		_, _ = plan.Compile(study.Source{Name: "outline", Text: []byte(text)}, study.Options{Form: &form}, kinds)
	}
	return schema.Study(&form), nil
}

// outlines returns studies that between them lead to the decoding of every kind and every optional section.
func outlines() []string {
	sections := func(kinds []string) string { return `[{kind: "` + strings.Join(kinds, `"}, {kind: "`) + `"}]` }
	filters := "filters: " + sections(iofilter.Kinds())
	texts := []string{
		"{workload: auction, load: {path: [{}]}, scale: {}, elastic: {cpu: {}}, variants: [{}]}",
		"{workload: {kind: storage, " + filters + "}, power: {meters: " + sections(power.Kinds()) + "}}",
		"{workload: auction, platform: {kind: libvirt, " + filters + "}}",
		"{workload: auction, platform: {kind: docker, inside: {kind: libvirt, " + filters + "}}}",
	}
	for _, kind := range kinds.Workloads {
		asTenant := fmt.Sprintf("tenants: [{workload: %s, load: {path: [{}]}}, {}]", kind.Name)
		texts = append(texts, "workload: "+kind.Name, asTenant)
	}
	for _, kind := range tileParts {
		texts = append(texts, "workload: {kind: tile, parts: [{kind: "+kind.Name+"}]}")
	}
	// These keys take a single value or a section.
	for _, value := range []string{"{}", "1s"} {
		op := fmt.Sprintf("[{think: %s, multipart: {a: %[1]s}}]", value)
		for _, kind := range []string{"http", "app"} {
			texts = append(texts, fmt.Sprintf(
				"workload: {kind: %s, think: %s, setup: %s, operations: %[3]s, journey: %[3]s}",
				kind, value, op))
		}
	}
	for _, key := range kinds.ActionKeys() {
		texts = append(texts, "{workload: auction, "+key+": {}}")
	}
	for _, kind := range kinds.Platforms {
		texts = append(texts, "{workload: auction, platform: "+kind.Name+"}")
	}
	return texts
}
