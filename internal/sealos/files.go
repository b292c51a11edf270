package sealos

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/templates"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// Files are the paths of an image, with the content of those that are text.
type Files struct {
	text map[string][]byte
	// kinds has the tar type of every path.
	kinds map[string]byte
}

// TextArchive is the blob that ReadFiles takes. An adopted patch or application has none.
func (i Image) TextArchive() (image.Blob, bool) {
	if len(i.Content.Files) == 0 {
		return image.Blob{}, false
	}
	return i.Content.Files[0].Blob, true
}

// ReadFiles reads an image's TextArchive.
func ReadFiles(compressed []byte) (Files, error) {
	files := Files{map[string][]byte{}, map[string]byte{}}
	plain, err := zstd.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return files, err
	}
	defer plain.Close()
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err == nil && header.Typeflag == tar.TypeReg && header.PAXRecords[elsewhere] == "" {
			files.text[header.Name], err = io.ReadAll(archive)
		}
		if err != nil {
			return files, err
		}
		files.kinds[header.Name] = header.Typeflag
	}
}

// Edited are an image's files after its Configs and templates.
type Edited struct {
	files Files
	// Changed are the files that differ from the image's.
	Changed map[string][]byte
}

// Read returns a text file.
func (e Edited) Read(name string) ([]byte, bool) {
	if content, changed := e.Changed[name]; changed {
		return content, true
	}
	content, found := e.files.text[name]
	return content, found
}

var configKind = regexp.MustCompile(`(?im)^kind: *["']?Config\b`)

// Edit applies the image's own Configs and the user's, and then renders the templates.
func (i Image) Edit(files Files, configs []clusterfile.Config, env Env) (Edited, error) {
	edited := Edited{files, map[string][]byte{}}
	if !i.Adopted {
		own, err := clusterfile.ParseFragment(i.Name+": config.yml", files.text["config.yml"])
		// An application may have a file of that name for its own purposes.
		if err != nil && configKind.Match(files.text["config.yml"]) {
			return edited, err
		}
		for _, config := range i.Matching(slices.Concat(own.Configs, configs)) {
			if err := edited.apply(config); err != nil {
				return edited, fmt.Errorf("Config %s cannot edit %s of %s: %w", config.Name, config.Path, i.Name, err) //nolint:staticcheck // Config is a kind's name
			}
		}
	}
	if err := edited.render(env); err != nil {
		return edited, fmt.Errorf("a template of %s: %w", i.Name, err)
	}
	return edited, nil
}

// renderedName is empty for a file that is no template.
func renderedName(name string) string {
	top, _, _ := strings.Cut(name, "/")
	if suffix := path.Ext(name); slices.Contains([]string{"etc", "scripts", "manifests"}, top) && (suffix == ".tmpl" || suffix == ".tpl") {
		return strings.TrimSuffix(name, suffix)
	}
	return ""
}

func (e Edited) render(env Env) error {
	variables := templates.Values{}
	for _, name := range env.names() {
		variables[name] = env.Get(name)
	}
	values := maps.Clone(variables)
	values["Env"] = variables
	names := slices.AppendSeq(slices.Collect(maps.Keys(e.files.text)), maps.Keys(e.Changed))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		target := renderedName(name)
		if target == "" || e.inChart(name) {
			continue
		}
		if err := e.checkWritable(target); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		text, _ := e.Read(name)
		// An image is not shown the operator's environment.
		rendered, err := templates.Render(name, text, values, env.Get)
		if err != nil {
			return err
		}
		e.Changed[target] = rendered
	}
	return nil
}

// inChart tells a .tpl that is Helm's to render.
func (e Edited) inChart(name string) bool {
	for dir := path.Dir(name); dir != "." && path.Ext(name) == ".tpl"; dir = path.Dir(dir) {
		if e.files.kinds[path.Join(dir, "Chart.yaml")] != 0 {
			return true
		}
	}
	return false
}

func (e Edited) checkWritable(name string) error {
	if e.files.kinds[name] == tar.TypeDir {
		return fmt.Errorf("%s is a directory", name)
	}
	for part := name; part != "."; part = path.Dir(part) {
		switch kind := e.files.kinds[part]; {
		case kind == tar.TypeSymlink:
			return fmt.Errorf("%s is a symbolic link, which could lead out of the image's root", part)
		case kind == tar.TypeReg && part != name:
			return fmt.Errorf("%s is not a directory", part)
		}
	}
	return nil
}
