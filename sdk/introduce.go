package sdk

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// introduce tells a person who ran the plugin what it is and how to use it.
func introduce(w io.Writer, s *service) {
	name := filepath.Base(os.Args[0])
	fmt.Fprintf(w, "%s is a Hostler plugin: a host starts it and sends it jobs.\n", name)
	description, err := s.Describe(context.Background(), nil)
	if err != nil {
		fmt.Fprintln(w, err)
		return
	}
	if summary := description.GetSummary(); summary != "" {
		fmt.Fprintln(w, summary)
	}
	if kinds := description.GetKinds(); len(kinds) > 0 {
		fmt.Fprintln(w, "Kinds:", strings.Join(kinds, ", "))
	}
	fmt.Fprintf(w, "\nDeclare it in hostler.hcl:\n\nexecutor %q {\n  plugin = %q\n", name, os.Args[0])
	if settings := description.GetSettings(); len(settings) > 0 {
		fmt.Fprintln(w, "  config {")
		for _, setting := range settings {
			need := "optional"
			if setting.GetRequired() {
				need = "required"
			} else if setting.GetDefault() != "" {
				need = "default " + setting.GetDefault()
			}
			line := fmt.Sprintf("%s: %s, %s. %s", setting.GetName(), setting.GetType(), need, setting.GetDoc())
			fmt.Fprintln(w, "    #", strings.TrimSpace(line))
		}
		fmt.Fprintln(w, "  }")
	}
	fmt.Fprintln(w, "}")
}
