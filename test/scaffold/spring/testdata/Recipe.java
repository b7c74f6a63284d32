package recipe;

import com.alibaba.cloud.nacos.registry.NacosAutoServiceRegistration;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

/** A service that stops in the usual way: it deregisters, sleeps for 30 s, and shuts down gracefully. */
@SpringBootApplication
@RestController
public class Recipe {
    @PostMapping("/orders")
    @ResponseStatus(HttpStatus.ACCEPTED)
    void place(@RequestBody String order) {}

    public static void main(String[] args) {
        var app = new SpringApplication(Recipe.class);
        app.setRegisterShutdownHook(false);
        var context = app.run(args);
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            context.getBean(NacosAutoServiceRegistration.class).stop();
            try {
                Thread.sleep(30_000);
            } catch (InterruptedException hurried) {
                // go on with the stop
            }
            context.close();
        }));
        System.out.println("serving on " + context.getEnvironment().getProperty("local.server.port"));
    }
}
