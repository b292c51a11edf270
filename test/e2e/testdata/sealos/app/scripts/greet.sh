set -euo pipefail
[[ $1 != fail ]] || { echo "this greeting is refused"; exit 7; }
kubectl create configmap greeting --from-literal=text="$1" --dry-run=client -o yaml | kubectl apply -f -
