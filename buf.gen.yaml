version: v2
plugins:
  - local: [go, tool, protoc-gen-go]
    out: .
    opt: module=github.com/podmuster/muster
  - local: [go, tool, protoc-gen-connect-go]
    out: .
    opt: [module=github.com/podmuster/muster, simple]
  # Every process decodes each event, and decodes and encodes a slot for each pod in it. Clients poll GetCluster.
  - local: [go, tool, protoc-gen-go-vtproto]
    out: .
    opt: [module=github.com/podmuster/muster, features=marshal+size+unmarshal]
    strategy: all
    types: [muster.v1.Observed, muster.v1.Event, muster.store.v1.Slot, muster.v1.GetClusterResponse]
