import com.fasterxml.jackson.databind.ObjectMapper;
import org.neo4j.dbms.api.DatabaseManagementServiceBuilder;

/** Opens the Neo4j home folder args[0], and prints each further argument's rows as a JSON line. */
void main(String[] args) throws Exception {
  var home = Path.of(args[0]);
  var service =
      new DatabaseManagementServiceBuilder(home)
          .loadPropertiesFromFile(home.resolve("conf/neo4j.conf"))
          .build();
  try (var transaction = service.database("neo4j").beginTx()) {
    for (var query : Arrays.copyOfRange(args, 1, args.length)) {
      var rows = transaction.execute(query).stream().toList();
      IO.println(new ObjectMapper().writeValueAsString(rows));
    }
  } finally {
    service.shutdown();
  }
}
