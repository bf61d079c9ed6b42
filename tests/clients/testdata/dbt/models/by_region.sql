{{ config(materialized='table') }}

with sold as (select * from {{ source('shop', 'sales') }} where amount > 0)
select region, count(*) as sales, avg(amount) as mean from sold group by 1
