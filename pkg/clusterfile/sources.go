package clusterfile

import (
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/yamlfit"
)

// source is one file. The lines of several are numbered as one run, and a file's come after offset.
type source struct {
	name   string
	data   []byte
	offset int
	// unnumbered is for text that the user has not seen.
	unnumbered   bool
	mayLackHosts bool
}

func (s source) checkSize() error {
	if len(s.data) > maxFileSize {
		return fault.BadInput("%s: a Clusterfile may be at most %d MiB", s.name, maxFileSize>>20)
	}
	return nil
}

// documents returns those of all the sources, or false if one is not YAML.
func (p *parser) documents() (all []*yaml.Node, ok bool) {
	offset := 0
	for i := range p.sources {
		p.sources[i].offset = offset
		var report yamlfit.Report
		roots, ok := yamlfit.Documents(p.sources[i].data, &report)
		for _, problem := range report.Errors {
			p.Errorf(shifted(problem.Line, offset), "%s", problem.Text)
		}
		for _, problem := range report.Warnings {
			p.Warnf(shifted(problem.Line, offset), "%s", problem.Text)
		}
		if !ok {
			return nil, false
		}
		shiftLines(roots, offset)
		all = append(all, roots...)
		offset += len(p.sources[i].data) + 1 // no file has more lines than that
	}
	return all, true
}

func shifted(line, offset int) int {
	if offset == 0 {
		return line
	}
	return offset + max(line, 1)
}

func shiftLines(nodes []*yaml.Node, offset int) {
	for _, node := range nodes {
		node.Line += offset
		shiftLines(node.Content, offset)
	}
}

func (p *parser) position(line int) Position {
	for _, source := range slices.Backward(p.sources) {
		if source.offset > 0 && line > source.offset {
			return Position{source.name, line - source.offset}
		}
	}
	if p.sources[0].unnumbered {
		line = 0
	}
	return Position{p.sources[0].name, line}
}
