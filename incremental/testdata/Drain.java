import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;

/**
 * Reads a number of changes with Debezium's embedded engine, discards them, and prints the time from the first to the last.
 * With zero changes, it only creates its slot and stores its position. Arguments: PORT DATABASE OFFSETS-FILE CHANGES
 */
public class Drain {
    static long seen, first;

    public static void main(String[] args) throws Exception {
        long changes = Long.parseLong(args[3]);
        var settings = new Properties();
        String[][] pairs = {
            {"name", "drain"}, {"topic.prefix", "drain"},
            {"connector.class", "io.debezium.connector.postgresql.PostgresConnector"},
            {"offset.storage.file.filename", args[2]},
            {"database.hostname", "127.0.0.1"}, {"database.port", args[0]}, {"database.dbname", args[1]},
            {"database.user", "postgres"}, {"database.password", ""}, {"driver.options", "-c wal_sender_timeout=60s"},
            {"plugin.name", "pgoutput"}, {"publication.name", "accelproxy"}, {"publication.autocreate.mode", "disabled"},
            {"snapshot.mode", "no_data"},
            // A heartbeat gives the first run a position to store.
            {"heartbeat.interval.ms", changes == 0 ? "100" : "0"},
            // With its defaults, the engine spends most of a backlog asleep.
            {"poll.interval.ms", "5"}, {"max.batch.size", "8192"}, {"max.queue.size", "32768"},
        };
        for (var pair : pairs) {
            settings.setProperty(pair[0], pair[1]);
        }
        var took = new CompletableFuture<Long>();
        var engine = DebeziumEngine.create(Connect.class).using(settings)
            .using((success, message, error) -> took.completeExceptionally(new IllegalStateException(message, error)))
            .notifying((records, committer) -> {
                if (records.isEmpty()) {
                    return;
                }
                if (seen == 0) {
                    first = System.nanoTime();
                }
                committer.markProcessed(records.get(records.size() - 1));
                committer.markBatchFinished();
                if ((seen += records.size()) >= changes) {
                    took.complete(System.nanoTime() - first);
                }
            }).build();
        new Thread(engine).start();
        System.out.print(took.get() + "ns");
        engine.close();
    }
}
