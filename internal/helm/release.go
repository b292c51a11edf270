// Package helm installs charts with the Helm SDK, as releases that the helm program can see too.
package helm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	releaser "helm.sh/helm/v4/pkg/release"
	releasecommon "helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"

	"github.com/slipway-k8s/slipway/internal/kube"
)

// ownLabel marks the releases that Slipway installed.
const ownLabel = "slipway.io/installed"

// Release is a chart's place in a cluster.
type Release struct {
	Name, Namespace string
}

// Values are a chart's values as a JSON object.
type Values []byte

// ValuesOf encodes a struct with JSON tags.
func ValuesOf[T any](values T) Values {
	text, err := json.Marshal(values)
	if err != nil {
		panic(err) // only a type that JSON cannot hold
	}
	return text
}

func (v Values) decode() (common.Values, error) { return common.ReadValues(v) }

// Installed is the last revision of a release.
type Installed struct {
	// Version is the chart's, as it spells it.
	Version string
	// Ours means that Slipway installed it.
	Ours bool
	// Complete is false after a failure or an interruption.
	Complete bool
	values   common.Values
}

// Has reports whether the release is complete, with exactly these values.
func (i *Installed) Has(values Values) bool {
	wanted, err := values.decode()
	return err == nil && i != nil && i.Complete && bytes.Equal(ValuesOf(wanted), ValuesOf(i.values))
}

// Find returns nil if the release does not exist, or if api is nil.
func (r Release) Find(api *kube.Client) (*Installed, error) {
	if api == nil {
		return nil, nil
	}
	configuration, err := connect(api, r.Namespace)
	if err != nil {
		return nil, err
	}
	last, err := r.last(configuration)
	if last == nil {
		return nil, err
	}
	installed := &Installed{
		Version: last.Chart.Metadata.Version, Ours: last.Labels[ownLabel] != "",
		Complete: last.Info.Status == releasecommon.StatusDeployed, values: common.Values{},
	}
	maps.Copy(installed.values, last.Config)
	return installed, nil
}

func (r Release) last(configuration *action.Configuration) (*release.Release, error) {
	found, err := configuration.Releases.Last(r.Name)
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading Helm release %s: %w", r.Name, err)
	}
	return asV1(found)
}

func asV1(found releaser.Releaser) (*release.Release, error) {
	if known, ok := found.(*release.Release); ok {
		return known, nil
	}
	return nil, fmt.Errorf("a Helm release is stored as %T, which this slipway cannot read", found)
}
