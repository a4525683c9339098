#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/graph/graph.h"

namespace hookscope {

/// One module call around a node.
struct CallScope {
  std::string key;   ///< The same for all nodes of one call, and for no others.
  std::string path;  ///< The module's dotted name.
};

/// Where a node stands in the user's model.
struct NodeOrigin {
  std::vector<CallScope> calls;  ///< Outermost first, without the root.
  std::string plainType;
  std::vector<SourceLine> source;
  bool isHidden = false;  ///< Added by the reader, so it gets no site.
};

struct CallSignature {
  std::string path;
  Operand args = Operand::list();
  Operand kwargs = Operand::dict();
  Operand result;
};

/// Turns a reader's flat lists of nodes into a Graph. A reader adds values and nodes, puts the nodes into
/// regions as Run steps, and then calls nestCalls() and finish(); in between it may rewrite the steps.
class GraphBuilder {
 public:
  Graph& graph() { return graph_; }

  ValueId addValue(Value value);
  /// A region's own name for a value that it is handed.
  ValueId addBinding(ValueId outer) { return graph_.addBinding(outer); }
  /// A tied weight's further name.
  void addAlias(ValueId weight, std::string name);
  /// Also marks it as the producer of its outputs.
  Step addNode(Node node, NodeOrigin origin);
  /// The root's path is empty. A module that is only declared has a site but no calls.
  void declareModule(const std::string& path, const std::string& className);
  /// For the call with this CallScope::key; the root's is empty. Calls without one get theirs from what
  /// crosses their boundary.
  void setSignature(const std::string& key, CallSignature signature);

  /// Puts Enter and Leave steps around the nodes of each call.
  void nestCalls();
  /// Gives each call its own bindings, and makes the sites.
  Graph finish();

 private:
  void nestRegion(Region& region, const std::vector<CallScope>& around);
  CallId addCall(const CallScope& scope);
  void insertCallsWithoutOps();
  SiteTree makeSites();

  Graph graph_;
  std::vector<NodeOrigin> origins_;
  std::vector<std::string> callPaths_;
  std::vector<std::string> modulePaths_;
  std::unordered_map<std::string, std::string> classes_;
  std::map<std::string, CallSignature> unusedSignatures_;
  std::unordered_map<ValueId, std::vector<std::string>> aliases_;
};

}  // namespace hookscope
