package templates

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"text/template"

	"github.com/BurntSushi/toml"
	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"
)

func functions(getenv func(string) string) template.FuncMap {
	all := sprig.TxtFuncMap()
	all["env"] = getenv
	all["expandenv"] = func(text string) string { return os.Expand(text, getenv) }
	all["toYaml"], all["toToml"], all["toJson"] = encoder(yaml.Marshal), encoder(toml.Marshal), encoder(json.Marshal)
	all["fromYaml"], all["fromYamlArray"] = decode[Values], decode[[]any]
	all["fromJson"], all["fromJsonArray"] = decode[Values], decode[[]any]
	all["ipNet"], all["ipAt"] = ipNet, ipAt
	return all
}

func encoder(marshal func(any) ([]byte, error)) func(any) (string, error) {
	return func(value any) (string, error) {
		text, err := marshal(value)
		return strings.TrimSuffix(string(text), "\n"), err
	}
}

func decode[T Values | []any](text string) (value T, err error) {
	err = yaml.Unmarshal([]byte(text), &value)
	return value, err
}

func ipNet(cidr string) (string, error) {
	prefix, err := netip.ParsePrefix(cidr)
	return prefix.Masked().String(), err
}

func ipAt(cidr string, n int) (string, error) {
	prefix, err := netip.ParsePrefix(cidr)
	if err != nil {
		return "", err
	}
	if !prefix.Addr().Is4() || n < 0 || int64(n) >= 1<<(32-prefix.Bits()) {
		return "", fmt.Errorf("%s has no IPv4 address number %d", cidr, n)
	}
	address := prefix.Masked().Addr().As4()
	binary.BigEndian.PutUint32(address[:], binary.BigEndian.Uint32(address[:])+uint32(n))
	return netip.AddrFrom4(address).String(), nil
}
