import java.sql.Connection;
import java.sql.Date;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

/** Runs reports through JDBC, as it comes: Driver.java URL. Each line ends with the route. */
public class Driver {
    static final String REPORT = "SELECT region, count(*), sum(amount), avg(amount), max(day) FROM sales"
            + " WHERE day >= ? AND region <> ? AND id > ? GROUP BY 1 ORDER BY 1";

    public static void main(String[] args) throws SQLException {
        try (Connection conn = DriverManager.getConnection(args[0]); PreparedStatement report = conn.prepareStatement(REPORT)) {
            report.setDate(1, Date.valueOf("2024-02-01"));
            report.setString(2, "r2");
            // From the fifth run, the statement has a name and its results are binary.
            for (int run = 0; run < 8; run++) {
                report.setInt(3, run);
                show(conn, "run " + run, report.executeQuery());
            }
            conn.setAutoCommit(false);
            report.setFetchSize(2);
            show(conn, "fetch size", report.executeQuery());
            conn.commit();
            show(conn, "statement", conn.createStatement().executeQuery("SELECT avg(amount) FROM sales"));
        }
    }

    static void show(Connection conn, String label, ResultSet rows) throws SQLException {
        StringBuilder line = new StringBuilder(label);
        while (rows.next()) {
            for (int column = 1; column <= rows.getMetaData().getColumnCount(); column++) {
                line.append(' ').append(rows.getObject(column));
            }
        }
        try (Statement statement = conn.createStatement(); ResultSet route = statement.executeQuery("SHOW accel.last_route")) {
            route.next();
            System.out.println(line + " route=" + route.getString(1));
        }
    }
}
